"""What all reports share: pages, figures, JSON and terminal output."""
