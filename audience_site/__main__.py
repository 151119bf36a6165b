from audience_site.cli import main

main()
