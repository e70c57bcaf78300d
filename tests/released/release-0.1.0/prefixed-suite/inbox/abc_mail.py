from thrice.world.kit import SERVICES, tool


class CountingMail(SERVICES.load("mail")):
    @tool
    def count_messages(self) -> int:
        """Count the messages."""
        return len(list(self.messages))
