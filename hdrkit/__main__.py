from hdrkit.cli import main

main()
