from verification.theory.report import main

main()
