"""One module for each subcommand. Heavy imports wait until `run`, so that --help is quick."""
