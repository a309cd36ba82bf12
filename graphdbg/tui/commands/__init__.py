"""What the keys do. Each command is a function of the app; `tui.keys` has the table of them."""
