"""An LLM as a metric."""
