"""Synthetic mail for the demo and the examples. No person sent or received any of it."""

_SPAM = {
    "You have won a cash prize": (
        "Congratulations! You have won $5,000. Click {link} to claim your prize now."
    ),
    "Claim your free gift today": (
        "Your free gift is waiting! Click {link} and claim it before midnight."
    ),
    "Cheap pills, no prescription": (
        "Order cheap pills online and save 80%! Guaranteed delivery. Click {link}"
    ),
    "Urgent: verify your account": (
        "Your account will be closed today! Click {link} to verify your password."
    ),
    "Make money from home": (
        "Earn $900 a day from home, guaranteed! No experience needed. Click {link} now."
    ),
    "Final notice about your prize": (
        "This is your last chance to claim a cash prize of £2,000! Visit {link}"
    ),
    "Exclusive offer for you": (
        "Limited offer! Luxury watches at 90% off, with free delivery. Order at {link}"
    ),
    "Your loan is approved": (
        "You are approved for $25,000, no credit check! Click {link} to claim the cash."
    ),
    "Parcel held: pay a small fee": (
        "Urgent! Your parcel is on hold. Pay £2 at {link} to verify delivery."
    ),
    "Double your money in a week": (
        "Guaranteed profit! Invest $250 today and earn cash fast. Join free: {link}"
    ),
    "Lose weight fast": (
        "Lose ten kilos in a week, guaranteed! Order your free trial of our pills at {link}"
    ),
    "Lottery winner": (
        "Dear winner, you have won €750,000! Send your bank account details to claim the money."
    ),
    "Free phone for a lucky winner": (
        "You are our lucky winner! Click {link} now to claim your free phone."
    ),
    "Security alert": (
        "Urgent: your bank account is locked! Verify your password now at {link} to unlock it."
    ),
    "Confidential business offer": (
        "Dear friend, I need your bank account to move $4,000,000. Reply urgently!"
    ),
    "Casino bonus inside": (
        "Claim 200 free spins and a $500 cash bonus! Limited offer. Click {link} and win."
    ),
    "Tax refund waiting": (
        "You are owed a refund of £380! Click {link} and verify your card to claim it now."
    ),
    "Lowest prices ever": "Buy now and save! Cheap software, 95% off, today only. Order at {link}",
    "Your mailbox is full": (
        "Urgent! Click {link} and verify your account, or your mail will be deleted today."
    ),
    "Work two hours, earn thousands": (
        "Earn easy money online! Guaranteed income of $3,000. Sign up at {link}"
    ),
    "Gift card reward": (
        "Congratulations! Claim a free $100 gift card now. The offer ends today: {link}"
    ),
    "Debt gone for ever": (
        "Clear your debt fast, guaranteed! Free quote, no credit check. Click {link} today."
    ),
    "Act now: the offer expires": (
        "Last chance! Order now for a free bonus and cheap prices. Click {link}"
    ),
    "Hot stock tip": (
        "This cheap stock will soar! Invest now for guaranteed profit. Free report at {link}"
    ),
}
_HAM = {
    "Meeting moved to Thursday": (
        "Hi all, the meeting is now on Thursday at ten. I will bring the notes. Thanks."
    ),
    "Re: draft report": (
        "Thanks for the draft. I think the second chapter needs a table. Shall we talk tomorrow?"
    ),
    "Lunch tomorrow?": (
        "Hi, are you free for lunch tomorrow? I thought we could try the place by the station."
    ),
    "Notes from the meeting": (
        "Here are my notes from the meeting. Let me know if I missed anything. Thanks."
    ),
    "Re: failing test": (
        "I think the test fails because the path is wrong. I will send a patch tomorrow."
    ),
    "Weekend plans": (
        "Hi, we are walking by the river on Saturday. Let me know if you would like to come."
    ),
    "Re: budget": (
        "Thanks, the budget looks fine. I moved £300 to travel, as we agreed at the meeting."
    ),
    "Slides for Monday": (
        "Hi, the draft slides are at {link} and I would like your comments by Monday. Thanks."
    ),
    "Book club": (
        "We meet on Tuesday at the library. I have only read half of it, but I will bring cake."
    ),
    "Re: train times": (
        "I think the earlier train is better. We could meet at the station and share a taxi."
    ),
    "Review of your patch": (
        "Thanks for the patch. It looks good, but could we add a test for the empty case?"
    ),
    "Photos from the trip": (
        "Hi, I put the photos at {link} at last. The one by the lake is my favourite."
    ),
    "Agenda for Friday": (
        "Here is the agenda for the meeting on Friday. Let me know what we should add."
    ),
    "Re: the boiler": (
        "The engineer is coming on Wednesday morning. I will be at home, so no need to hurry."
    ),
    "Happy birthday!": (
        "Happy birthday! I hope we see you at dinner on Sunday. Shall I bring the pudding?"
    ),
    "Question about the data": (
        "Hi, I think two columns are swapped in the table. Could you look? Thanks."
    ),
    "Re: holiday dates": (
        "Thanks for asking. I am away next week, so could we move the review to Monday?"
    ),
    "Choir practice": (
        "Practice is on Thursday this week, in the small hall. Please bring the blue folder."
    ),
    "Re: lunch": (
        "Tomorrow works for me. I have a meeting until noon, so shall we say half past twelve?"
    ),
    "Release notes": (
        "I wrote a draft of the release notes. Let me know if the wording is clear. Thanks."
    ),
    "Lift to the match": (
        "Hi, I can drive on Saturday. We should leave by nine, as the road will be busy."
    ),
    "Re: your chapter": (
        "I read the chapter last night and I think it is nearly there. My comments are below."
    ),
    "Keys": (
        "Hi, I left the keys with the neighbour. Thanks again for looking after the cat this week."
    ),
    "Planning next term": (
        "Could we meet on Wednesday to plan next term? I will book a room and send notes."
    ),
}


def sample_mail() -> tuple[list[bytes], list[str]]:
    """Return 48 synthetic raw messages, and their labels: "spam" or "ham"."""
    messages: list[bytes] = []
    labels = []
    for label, bodies in ("spam", _SPAM), ("ham", _HAM):
        for subject, template in bodies.items():
            body = template.format(link=f"https://example.com/{len(messages)}")
            messages.append(
                f"From: sender{len(messages)}@example.org\nTo: reader@example.org\n"
                f"Subject: {subject}\nComments: A synthetic message, written as an example\n"
                f"Content-Type: text/plain; charset=utf-8\n\n{body}\n".encode()
            )
            labels.append(label)
    return messages, labels
