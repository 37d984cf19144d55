import asyncio, os, subprocess, sys, threading, time

calls = 0


def main(inputs, context):
    global calls
    calls += 1
    print('{"job":1,"outputs":{}}')
    context.log("hello")
    context.progress(50)
    match inputs["do"]:
        case "echo":
            return inputs
        case "add":
            return {"sum": inputs["n"] + 0.2}
        case "compare":
            return {"settled": inputs["paid"] == inputs["total"], "owes": bool(inputs["due"]), "errors": 0, "count": 2, "sum": inputs["total"], "kept": inputs["cart"], "near": inputs["one"]}
        case "who":
            return {"pid": os.getpid(), "calls": calls, "secret": os.environ.get("ENGINE_SECRET"), "prefix": sys.prefix}
        case "make":
            return {"thing": context.live(threading.Lock())}
        case "use":
            return {"ok": not inputs["thing"].locked()}
        case "bare":
            return {"thing": threading.Lock()}
        case "throw":
            raise ValueError("broken")
        case "raise":
            raise context.Failure("Declined", "no credit")
        case "crash":
            os._exit(3)
        case "async":
            return asyncio.sleep(0, True)
        case "child":
            return {"pid": subprocess.Popen(["sleep", "600"]).pid}
        case "hang":
            try:
                open(inputs["started"], "w").write(str(os.getpid()))
                time.sleep(600)
            finally:  # also if it is cancelled before it sleeps
                time.sleep(600)
