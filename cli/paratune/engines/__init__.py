"""What runs a model, behind small protocols: train, translate, score."""
