"""What runs in the fork server and its workers. The host never imports the modules that run code."""
