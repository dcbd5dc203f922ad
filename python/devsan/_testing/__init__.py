"""What a test uses to judge findings, and the plugin for pytest."""
