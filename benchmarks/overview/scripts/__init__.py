"""What a user would write in place of each command. They run in the folder of their input."""
