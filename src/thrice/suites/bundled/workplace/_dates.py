"""Date arithmetic and time formatting for the families."""

from datetime import date, timedelta


def get_next_monday(day: date) -> date:
    """Return the first Monday strictly after `day`."""
    return day + timedelta(days=7 - day.weekday())


def format_time(minute_of_day: int) -> str:
    """Format `minute_of_day` (minutes after midnight) as `HH:MM`."""
    return f"{minute_of_day // 60:02}:{minute_of_day % 60:02}"
