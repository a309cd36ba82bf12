"""Graphs in, character cells out. Scenes make diagrams, layout makes pictures of them."""

from graphdbg.draw.bodies import bodies
from graphdbg.draw.diagram import Detail, Group, Key, Output, Status, Summary
from graphdbg.draw.excerpt import nodes_picture
from graphdbg.draw.geometry import Box
from graphdbg.draw.labels import label
from graphdbg.draw.look import Look, make_look
from graphdbg.draw.outline import Folding, Outline
from graphdbg.draw.overlay import NO_OVERLAY, Mark, Overlay
from graphdbg.draw.picture import Direction, Picture
from graphdbg.draw.search import search
from graphdbg.draw.steps import StepScene, step_scene
from graphdbg.draw.themes import Theme, load_theme, remember_theme, theme_names

__all__ = [
    "NO_OVERLAY", "Box", "Detail", "Direction", "Folding", "Group", "Key", "Look", "Mark",
    "Outline", "Output", "Overlay", "Picture", "Status", "StepScene", "Summary", "Theme", "bodies",
    "label", "load_theme", "make_look", "nodes_picture", "remember_theme", "search", "step_scene",
    "theme_names",
]  # fmt: skip
