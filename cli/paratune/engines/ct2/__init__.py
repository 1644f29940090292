"""CTranslate2: the fastest way to run one model."""
