"""`python -m errorfloor` is the `errorfloor` command."""

import sys

from errorfloor.cli import main

sys.exit(main())
