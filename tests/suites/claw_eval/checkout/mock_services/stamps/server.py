"""Stores its state in `app.state`, so each trial needs its own module."""

from fastapi import FastAPI

app = FastAPI()
app.state.count = 0


@app.post("/stamps/add")
def add_stamp():
    app.state.count += 1
    return {"count": app.state.count}


@app.get("/stamps/audit")
def get_audit_log():
    return {"count": app.state.count}
