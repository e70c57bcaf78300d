from thrice.suites.families import family


@family("Greet a company", "constraints")
def generate(rng, task):
    name = rng.company().name
    task.prompt = f"Greet {name}."
    task.check("greeting", "reply", text={"contains": name})
    task.reply = f"Hello, {name}."
