"""The design system's template tags: figures, icons, bars and the navigation."""
