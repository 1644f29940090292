"""N-best features, language models and minimum error rate training."""
