"""What goes around any translator, whatever its kind."""
