from deadzone.cli import main

main()
