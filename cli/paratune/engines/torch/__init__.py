"""A Transformer in torch that follows Marian's conventions."""
