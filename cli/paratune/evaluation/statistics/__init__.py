"""Every interval and significance test."""
