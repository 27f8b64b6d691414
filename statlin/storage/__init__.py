"""The model file: plain values as strict JSON."""
