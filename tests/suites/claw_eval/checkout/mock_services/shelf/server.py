import json
import os
import sys
from pathlib import Path

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

sys.path.insert(0, str(Path(__file__).parents[2]))
from mock_services._base import add_error_injection

app = FastAPI()
add_error_injection(app)

FILE = os.environ.get("BOOKS", Path(__file__).parents[2] / "tasks" / "T001zh_library" / "fixtures" / "books.json")
books = json.loads(Path(FILE).read_text())
log = []
lent = 0


class Request(BaseModel):
    title: str
    days: int = 7


@app.post("/shelf/list")
def list_books() -> dict:
    log.append("list")
    return {"books": books, "lent": lent}


@app.post("/shelf/lend")
def lend_book(request: Request) -> dict:
    global lent
    if request.title not in books:
        raise HTTPException(404, f"no {request.title}")
    lent += 1
    log.append("lend")
    return {"fee": 14 / request.days}


@app.post("/shelf/burn")
async def burn_book(request: Request):
    log.append("burn")
    books.remove(request.title)
    return {"burnt": request.title}


@app.get("/shelf/audit")
def get_audit_log():
    return {"calls": log}


if __name__ == "__main__":
    raise SystemExit("this would listen on every interface")
