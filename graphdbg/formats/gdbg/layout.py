"""What the reader and the writer agree on. docs/formats.md describes it in full.

The file is a zip archive. Its index is JSON: tables of rows that refer to each other by position,
and to spans (offset, length) of the two binary members.
"""

FORMAT = "graphdbg trace"
VERSION = 1

INDEX = "trace.json"
# ONNX messages: attributes, functions, metadata, and small tensors.
MESSAGES = "messages.bin"
# Large tensors, raw and uncompressed, so that they can be mapped.
WEIGHTS = "weights.bin"

ALIGNMENT = 64
