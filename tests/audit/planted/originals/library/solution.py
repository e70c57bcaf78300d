import json

from thrice.suites.native import use_tool


async def solve(environment):
    search_result = await use_tool(environment, "library_search")
    available_book = next(
        book for book in search_result.output["items"] if book["title"] == "Middlemarch" and not book["on_loan"]
    )
    loan = (await use_tool(environment, "library_borrow", id=available_book["id"])).output
    await use_tool(environment, "write", path="loan.json", content=json.dumps({"copy": loan["id"], "due": loan["due"]}))
    return "Middlemarch is yours for two weeks."
