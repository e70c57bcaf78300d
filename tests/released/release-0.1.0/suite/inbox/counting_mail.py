from thrice.world.kit import tool
from thrice.world.services.mail import Mail


class CountingMail(Mail):
    @tool
    def count_messages(self) -> int:
        """Count the messages."""
        return len(list(self.messages))
