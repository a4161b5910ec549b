"""Where sound comes from: a microphone in a child process, or a file."""
