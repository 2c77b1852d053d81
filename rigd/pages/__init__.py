"""Self-contained HTML pages, with their plots as inline SVG."""
