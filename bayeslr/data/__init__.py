"""Reading measurements and reducing them to sufficient statistics."""
