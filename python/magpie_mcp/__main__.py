from magpie_mcp import main

main()
