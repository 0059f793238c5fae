"""What is known of the large providers: their servers, their sign-in and their habits."""

from dataclasses import dataclass

from postwicket.errors import invalid


@dataclass(frozen=True, slots=True)
class Issuer:
    """Where OAuth tokens come from. Without `device_url`, sign-in is by a loopback redirect."""

    token_url: str
    scope: str | None = None
    authorize_url: str | None = None
    device_url: str | None = None


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    title: str
    domains: tuple[str, ...]
    imap_host: str
    smtp_url: str
    advice: str  # What to do when it refuses the login.
    takes_password: bool = True
    issuer: Issuer | None = None
    # Seconds to let it file sent mail by itself before we do. None: it always does.
    files_sent_within: int | None = 30


_ENTRA = "https://login.microsoftonline.com/{tenant}/oauth2/v2.0"
_OUTLOOK = "https://outlook.office.com"

GMAIL = Provider(
    "gmail",
    "Gmail",
    ("gmail.com", "googlemail.com"),
    "imap.gmail.com",
    "smtps://smtp.gmail.com:465",
    "Gmail does not take your usual password. Turn on 2-Step Verification and make an app "
    "password at https://myaccount.google.com/apppasswords.",
    issuer=Issuer(
        "https://oauth2.googleapis.com/token",
        "https://mail.google.com/",
        "https://accounts.google.com/o/oauth2/v2/auth",
    ),
    files_sent_within=None,
)
MICROSOFT = Provider(
    "microsoft",
    "Microsoft",
    ("outlook.*", "hotmail.*", "live.com", "live.co.uk", "msn.com"),
    "outlook.office365.com",
    "smtp://smtp.office365.com:587",
    "Microsoft takes OAuth only, and IMAP must be turned on for the mailbox. Run "
    "`postwicket connect ADDRESS --client-id ID` with the id of your own Entra app.",
    takes_password=False,
    issuer=Issuer(
        f"{_ENTRA}/token",
        f"{_OUTLOOK}/IMAP.AccessAsUser.All {_OUTLOOK}/SMTP.Send offline_access",
        f"{_ENTRA}/authorize",
        f"{_ENTRA}/devicecode",
    ),
    files_sent_within=60,  # It does, except for shared mailboxes.
)
ICLOUD = Provider(
    "icloud",
    "iCloud",
    ("icloud.com", "me.com", "mac.com"),
    "imap.mail.me.com",
    "smtp://smtp.mail.me.com:587",
    "iCloud needs an app-specific password, made at https://account.apple.com under Sign-In and "
    "Security.",
)
FASTMAIL = Provider(
    "fastmail",
    "Fastmail",
    ("fastmail.com", "fastmail.fm"),
    "imap.fastmail.com",
    "smtps://smtp.fastmail.com:465",
    "Fastmail needs an app password, made in Settings under Privacy & Security. Basic plans have "
    "no IMAP.",
)
PROVIDERS = {one.name: one for one in (GMAIL, MICROSOFT, ICLOUD, FASTMAIL)}
_ALSO_CALLED = {"google": "gmail", "outlook": "microsoft", "office365": "microsoft"}


def named(name: str) -> Provider:
    name = name.strip().lower()
    if provider := PROVIDERS.get(_ALSO_CALLED.get(name, name)):
        return provider
    raise invalid(f"The provider is one of {', '.join(PROVIDERS)}. For another, give its URLs.")


def of_address(address: str) -> Provider | None:
    """By the domain alone. No server is guessed, since it would be handed the password."""
    domain = address.rpartition("@")[2]
    first, _, rest = domain.partition(".")
    in_a_country = rest == "com" or len(rest.removeprefix("co.").removeprefix("com.")) == 2
    forms = {domain, f"{first}.*"} if in_a_country else {domain}
    return next((one for one in PROVIDERS.values() if forms & set(one.domains)), None)


def of_host(host: str) -> Provider | None:
    """Whose IMAP or SMTP server this is."""
    for one in PROVIDERS.values():
        if host == one.imap_host or f"//{host}:" in one.smtp_url:
            return one
    return MICROSOFT if host in ("imap-mail.outlook.com", "smtp-mail.outlook.com") else None
