"""Dorado model folders as ONNX graphs; the catalogue and the store."""
