from thrice.suites.native import use_tool


async def solve(environment):
    await use_tool(environment, "library_lend_book", id="B1")
    return "The atlas is on loan."
