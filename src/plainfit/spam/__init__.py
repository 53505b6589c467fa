"""Mail reading and the spam filter."""

from plainfit.spam.filter import SpamFilter
from plainfit.spam.mailboxes import read_mail
from plainfit.spam.message import mail_text

__all__ = ["SpamFilter", "mail_text", "read_mail"]
