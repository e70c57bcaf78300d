from claw_eval.graders.base import load_peer_grader


class Grader(load_peer_grader("T001zh_library")):
    pass
