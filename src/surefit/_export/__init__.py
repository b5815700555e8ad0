"""A model as ONNX or SQL: each part is lowered to the operations of `graph`, and those written."""
