"""Reading and writing files. Import the module of the format that you need."""
