//! The options of curl's that we take. Any other is an error, since ignoring it would change what
//! the request means.

use bashkit::clap::{self, CommandFactory, FromArgMatches, Parser};

#[derive(Parser)]
#[command(name = "curl", version, args_override_self = true)]
pub(super) struct Options {
    #[arg(value_name = "URL")]
    pub urls: Vec<String>,
    #[arg(long)]
    pub url: Vec<String>,
    #[arg(short = 'X', long)]
    pub request: Option<String>,
    #[arg(short = 'H', long)]
    pub header: Vec<String>,
    #[arg(short = 'A', long)]
    pub user_agent: Option<String>,
    #[arg(short = 'e', long)]
    pub referer: Option<String>,
    #[arg(short = 'b', long)]
    pub cookie: Option<String>,
    #[arg(short, long)]
    pub user: Option<String>,

    #[arg(short, long, allow_hyphen_values = true)]
    data: Vec<String>,
    #[arg(long, allow_hyphen_values = true)]
    data_raw: Vec<String>,
    #[arg(long, allow_hyphen_values = true)]
    data_binary: Vec<String>,
    #[arg(long, allow_hyphen_values = true)]
    data_urlencode: Vec<String>,
    #[arg(long, allow_hyphen_values = true)]
    pub json: Vec<String>,
    #[arg(short = 'F', long, conflicts_with_all = KINDS.map(|(id, _)| id))]
    pub form: Vec<String>,
    #[arg(short = 'T', long, conflicts_with = "form", conflicts_with_all = KINDS.map(|(id, _)| id))]
    pub upload_file: Option<String>,
    #[arg(short = 'G', long, conflicts_with_all = ["form", "upload_file"])]
    pub get: bool,
    /// What the five kinds of data option gave, in the order written.
    #[arg(skip)]
    pub pieces: Vec<(Data, String)>,

    #[arg(short = 'L', long)]
    pub location: bool,
    #[arg(short, long, value_name = "SECONDS")]
    pub max_time: Option<f64>,
    #[arg(short = 'I', long)]
    pub head: bool,
    #[arg(short, long)]
    pub include: bool,
    #[arg(short = 'D', long)]
    pub dump_header: Option<String>,
    #[arg(short, long)]
    pub output: Vec<String>,
    #[arg(short = 'O', long)]
    pub remote_name: bool,
    #[arg(short, long, allow_hyphen_values = true)]
    pub write_out: Option<String>,
    #[arg(short, long)]
    pub fail: bool,
    #[arg(long)]
    pub fail_with_body: bool,
    #[arg(short, long)]
    pub verbose: bool,

    // These ask for what happens anyway. Even with -s an error is shown, or a model would be lost.
    #[arg(short, long, alias = "no-progress-meter")]
    silent: bool,
    #[arg(short = 'S', long)]
    show_error: bool,
    #[arg(short, long, aliases = ["compressed", "create-dirs"])]
    globoff: bool,
    #[arg(long, value_name = "SECONDS")]
    connect_timeout: Option<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Data {
    /// A file's line breaks are dropped.
    Text,
    Raw,
    Binary,
    Encoded,
}

const KINDS: [(&str, Data); 5] = [
    ("data", Data::Text),
    ("data_raw", Data::Raw),
    ("data_binary", Data::Binary),
    ("data_urlencode", Data::Encoded),
    ("json", Data::Binary),
];

impl Options {
    pub(super) fn read(arguments: &[String]) -> Result<Self, clap::Error> {
        let matches = Self::command().no_binary_name(true).try_get_matches_from(arguments)?;
        let mut pieces = Vec::new();
        for (id, kind) in KINDS {
            let values = matches.get_many::<String>(id).into_iter().flatten().cloned();
            let places = matches.indices_of(id).into_iter().flatten();
            pieces.extend(places.zip(values.map(|value| (kind, value))));
        }
        pieces.sort_by_key(|(place, _)| *place);
        let pieces = pieces.into_iter().map(|(_, piece)| piece).collect();
        Ok(Self { pieces, ..Self::from_arg_matches(&matches)? })
    }
}
