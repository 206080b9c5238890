//! The settings of each kind of destination, described well enough to make a form of.

use std::sync::LazyLock;

use serde::Serialize;
use utoipa::ToSchema;

use crate::domain::DestinationKind;

/// How a setting is typed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum FieldInput {
    Text,
    Url,
    Port,
    /// One of the field's `choices`.
    Choice,
    /// A JSON object, on several lines.
    Json,
    /// PEM certificates, on several lines.
    Pem,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[schema(as = DestinationField)]
pub struct Field {
    /// Its key in a destination's `config`.
    pub name: &'static str,
    pub label: &'static str,
    pub help: &'static str,
    pub input: FieldInput,
    pub required: bool,
    /// Never shown again. Left out or empty in a change, it stays as it is.
    pub secret: bool,
    pub default: Option<&'static str>,
    #[schema(value_type = Vec<String>)]
    pub choices: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[schema(as = DestinationKindInfo)]
pub struct KindInfo {
    pub kind: DestinationKind,
    pub title: &'static str,
    #[schema(value_type = Vec<Field>)]
    pub fields: &'static [Field],
}

const fn field(name: &'static str, label: &'static str, help: &'static str) -> Field {
    Field { name, label, help, input: FieldInput::Text, required: false, secret: false, default: None, choices: &[] }
}

const fn url(label: &'static str, help: &'static str) -> Field {
    field("url", label, help).input(FieldInput::Url).required()
}

impl Field {
    const fn input(self, input: FieldInput) -> Self {
        Self { input, ..self }
    }

    const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    const fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    const fn choices(self, choices: &'static [&'static str]) -> Self {
        Self { input: FieldInput::Choice, choices, ..self }
    }

    pub fn is_multiline(&self) -> bool {
        matches!(self.input, FieldInput::Json | FieldInput::Pem)
    }
}

const CA: Field =
    field("caBundle", "CA certificates", "PEM. Trusted in place of the system's authorities.").input(FieldInput::Pem);
const USERNAME: Field = field("username", "User name", "Goes with the password.");
const PASSWORD: Field = field("password", "Password", "Goes with the user name.").secret();
const PROJECT: Field = field("project", "Project key", "Such as OPS.").required();
const ISSUE_TYPE: Field = field("issueType", "Issue type", "Its name in the project.").or("Task");
const CLOSE: Field = field("closeTransition", "Closing transition", "By default, one that leads to a done status.");
const REOPEN: Field = field("reopenTransition", "Reopening transition", "By default, one that leaves the done status.");
const MORE: Field =
    field("fields", "More fields", "A JSON object that is set on each new ticket.").input(FieldInput::Json);

const CLOSE_FIELDS: Field =
    field("closeFields", "Fields on closing", "A JSON object that the closing transition is given.")
        .input(FieldInput::Json);
const REOPEN_FIELDS: Field =
    field("reopenFields", "Fields on reopening", "A JSON object that the reopening transition is given.")
        .input(FieldInput::Json);
const CHANGE_FIELDS: Field =
    field("changeFields", "Fields of a change request", "A JSON object that is set on each new one.")
        .input(FieldInput::Json);
const CHANGE_TYPE: Field =
    field("changeIssueType", "Issue type of a change request", "Its name in the project.").or("Change");
const APPROVED: Field = field("approvedStatuses", "Statuses of an approved change", "With commas between them.")
    .or("Awaiting implementation, Implementing");
const PLANNED_START: Field = field(
    "plannedStartField",
    "Field of the planned start",
    "Its id, such as customfield_10043. Without it, any time will do.",
);
const PLANNED_END: Field = field("plannedEndField", "Field of the planned end", "Goes with the planned start.");
const CLIENT_ID: Field = field("clientId", "OAuth client id", "In place of a password.");
const CLIENT_SECRET: Field = field("clientSecret", "OAuth client secret", "Goes with the client id.").secret();

const WEBHOOK: &[Field] = &[
    url("URL", "Each message is posted to it.").secret(),
    field("secret", "Signing secret", "Make one with: echo whsec_$(openssl rand -base64 32)").required().secret(),
    field("authHeader", "Authentication header", "Its name, if that is not Authorization."),
    field("authValue", "Its value", "Such as Bearer and a token.").secret(),
    CA,
];
/// What both kinds of Jira have, after their own address and credentials.
const JIRA: &[Field] = &[
    PROJECT,
    ISSUE_TYPE,
    CLOSE,
    REOPEN,
    MORE,
    CLOSE_FIELDS,
    REOPEN_FIELDS,
    CHANGE_TYPE,
    APPROVED,
    PLANNED_START,
    PLANNED_END,
    CHANGE_FIELDS,
    CA,
];
static JIRA_CLOUD: LazyLock<Vec<Field>> = LazyLock::new(|| [JIRA_CLOUD_ACCESS, JIRA].concat());
static JIRA_DATA_CENTER: LazyLock<Vec<Field>> = LazyLock::new(|| [JIRA_DATA_CENTER_ACCESS, JIRA].concat());
const JIRA_CLOUD_ACCESS: &[Field] = &[
    url(
        "Site",
        "Such as https://example.atlassian.net. With a scoped token, https://api.atlassian.com/ex/jira/CLOUD_ID.",
    ),
    field("username", "E-mail address", "Of the account that owns the token.").required(),
    field("password", "API token", "From the account's security settings.").required().secret(),
];
const JIRA_DATA_CENTER_ACCESS: &[Field] = &[
    url("Base URL", "With its context path, if it has one."),
    field("token", "Personal access token", "Or else a user name and password.").secret(),
    USERNAME,
    PASSWORD,
];
const SERVICE_NOW: &[Field] = &[
    url("Instance", "Such as https://example.service-now.com."),
    CLIENT_ID,
    CLIENT_SECRET,
    field("token", "REST API key", "Or else an OAuth client, or a user name and password.").secret(),
    USERNAME,
    PASSWORD,
    field("closeCode", "Resolution code", "One of the instance's choices.").or("Solution provided"),
    MORE,
    CHANGE_FIELDS,
    CA,
];
const SLACK: &[Field] = &[url("Webhook URL", "From the Slack app's Incoming Webhooks page.").secret(), CA];
const TEAMS: &[Field] =
    &[url("Workflow URL", "Of a workflow that posts to a channel when a webhook request is received.").secret(), CA];
const EMAIL: &[Field] = &[
    field("host", "SMTP server", "Its name or address.").required(),
    field("port", "Port", "By default 587 for starttls, 465 for tls and 25 for none.").input(FieldInput::Port),
    field("security", "Encryption", "A password needs it.").choices(&["starttls", "tls", "none"]).or("starttls"),
    USERNAME,
    PASSWORD,
    field("tokenUrl", "OAuth token URL", "For XOAUTH2, as Microsoft 365 and Gmail ask. It needs the user name.")
        .input(FieldInput::Url),
    CLIENT_ID,
    CLIENT_SECRET,
    field("scope", "OAuth scope", "For Microsoft 365, https://outlook.office365.com/.default."),
    field("refreshToken", "OAuth refresh token", "For Gmail. Without it, the client's own credentials are used.")
        .secret(),
    field("from", "From", "Such as Unstick <unstick@example.com>.").required(),
    field("to", "To", "Addresses, with commas between them.").required(),
    CA,
];
const ALERTMANAGER: &[Field] = &[
    url("Base URL", "Without /api/v2. Add each member of a cluster as a destination of its own."),
    field("token", "Bearer token", "Or a user name and password, or neither.").secret(),
    USERNAME,
    PASSWORD,
    CA,
];

const PAGER_DUTY: &[Field] = &[
    field("routingKey", "Integration key", "Of an Events API v2 integration.").required().secret(),
    url("Events API", "In the EU service region, https://events.eu.pagerduty.com.").or("https://events.pagerduty.com"),
    CA,
];

impl DestinationKind {
    pub fn info(self) -> KindInfo {
        let (title, fields) = match self {
            Self::Webhook => ("Webhook", WEBHOOK),
            Self::JiraCloud => ("Jira Cloud", JIRA_CLOUD.as_slice()),
            Self::JiraDataCenter => ("Jira Data Center", JIRA_DATA_CENTER.as_slice()),
            Self::ServiceNow => ("ServiceNow", SERVICE_NOW),
            Self::Slack => ("Slack", SLACK),
            Self::Teams => ("Microsoft Teams", TEAMS),
            Self::Email => ("E-mail", EMAIL),
            Self::Alertmanager => ("Alertmanager", ALERTMANAGER),
            Self::PagerDuty => ("PagerDuty", PAGER_DUTY),
        };
        KindInfo { kind: self, title, fields }
    }
}
