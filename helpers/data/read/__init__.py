"""From a file to its rows. Where the file leaves a choice, the user is asked."""
