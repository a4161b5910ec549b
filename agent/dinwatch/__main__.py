import sys

from dinwatch.cli import main

sys.exit(main())
