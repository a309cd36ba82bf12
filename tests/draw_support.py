"""Reads a painted picture back, cell by cell, as a person would."""

import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from graphdbg.draw import Look, load_theme
from graphdbg.draw.cells import spread
from graphdbg.formats.onnx_reader import from_model

LOOK = Look(load_theme("dark"))

UP, DOWN, LEFT, RIGHT = (0, -1), (0, 1), (-1, 0), (1, 0)
ARMS = {
    "│": {UP, DOWN}, "─": {LEFT, RIGHT}, "╭": {DOWN, RIGHT}, "╮": {DOWN, LEFT}, "╰": {UP, RIGHT},
    "╯": {UP, LEFT}, "├": {UP, DOWN, RIGHT}, "┤": {UP, DOWN, LEFT}, "┬": {DOWN, LEFT, RIGHT},
    "┴": {UP, LEFT, RIGHT}, "┼": {UP, DOWN, LEFT, RIGHT},
}  # fmt: skip


def cells_of(picture):
    rows = [spread("".join(s.text for s in picture.line(y, LOOK))) for y in range(picture.height)]
    assert all(len(row) == picture.width for row in rows)
    return rows


def assert_readable(picture):
    """No boxes overlap, and each wire leads from its outlet to its inlets and to nothing else."""
    rows, owner = cells_of(picture), {}
    for box in picture.boxes.values():
        assert 0 <= box.x <= picture.width - box.width
        assert 0 <= box.y <= picture.height - box.height
        for x in range(box.x, box.x + box.width):
            for y in range(box.y, box.y + box.height):
                assert owner.setdefault((x, y), box) is box, "boxes overlap"

    expected = {}
    for box in picture.boxes.values():
        assert len(set(box.inlets)) == len(box.inlets)
        assert all(box.x < x < box.x + box.width - 1 for x in (*box.inlets, *box.outlets))
        if box.card.ordered:
            assert box.inlets == sorted(box.inlets)
        for wire, x in zip(box.card.inputs, box.inlets, strict=True):
            if picture.detail.has_frames:
                assert rows[box.y][x] in ("┴╧▼" if wire else "○")
            if wire:
                expected.setdefault(wire, set()).add((x, box.y))

    followed = {}
    for (key, outlet), inlets in expected.items():
        box = picture.boxes[key]
        start = box.outlets[outlet], box.y + box.height - 1
        assert not picture.detail.has_frames or rows[start[1]][start[0]] in "┬╤"
        reached, cells = _follow(rows, owner, start)
        assert reached == inlets
        assert all(followed.setdefault(cell, start) == start for cell in cells), "wires merge"
    strokes = {(x, y) for y, row in enumerate(rows) for x, c in enumerate(row) if c in ARMS}
    assert strokes - owner.keys() == followed.keys(), "a stroke belongs to no wire"


def _follow(rows, owner, start):
    reached, cells, pending = set(), set(), [(start, DOWN)]
    while pending:
        (x, y), way = pending.pop()
        x, y = x + way[0], y + way[1]
        if (x, y) in owner:
            assert way == DOWN, "a wire runs into the side of a box"
            reached.add((x, y))
        elif rows[y][x] == "│" and way in (LEFT, RIGHT):
            pending.append(((x, y), way))
        elif (x, y) not in cells:
            arms, back = ARMS.get(rows[y][x], set()), (-way[0], -way[1])
            assert back in arms, f"a wire breaks off at {x},{y}"
            cells.add((x, y))
            pending += [((x, y), arm) for arm in arms - {back}]
    return reached, cells


def onnx_graph(nodes, inputs, outputs, constants=None, shape=("B", 8)):
    """A graph of ONNX nodes, with float inputs of one shape."""
    body = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in inputs],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(v), k) for k, v in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("test", 1)]
    return from_model(helper.make_model(body, opset_imports=opsets))


def random_graph(seed, size, scopes=()):
    """Any arity, several results, repeated operands, long edges and dead nodes."""
    chance = random.Random(seed)
    inputs = [f"x{i}" for i in range(chance.randint(1, 3))]
    values, nodes, reach = list(inputs), [], chance.choice([3, 8, 1000])
    for index in range(size):
        operands = chance.choices(values[-reach:], k=chance.choice([0, 1, 1, 1, 2, 2, 2, 3, 7]))
        results = [f"v{index}.{i}" for i in range(chance.choice([1, 1, 1, 1, 2, 4]))]
        name = f"{chance.choice(scopes)}/n{index}" if scopes else f"n{index}"
        if len(results) == 1 and operands and chance.random() < 0.5:
            nodes.append(helper.make_node("Sum", operands, results, name))
        else:
            kind = chance.choice(["F", "Long" * 4, "宽字符"])
            nodes.append(helper.make_node(kind, operands, results, name, domain="test"))
        values += results
    return onnx_graph(nodes, inputs, dict.fromkeys([values[-1], *chance.choices(values, k=2)]))
