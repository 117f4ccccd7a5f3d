"""Components shared by the dashboard pages: navigation, sessions, tabs and widgets."""
