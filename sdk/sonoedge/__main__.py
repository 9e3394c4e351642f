from sonoedge.cli import main

main()
