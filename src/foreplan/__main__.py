"""`python -m foreplan`."""

from foreplan.cli import main

main()
