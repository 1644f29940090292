"""Generated English and German for the demo. It shows the mechanics, not the quality."""
