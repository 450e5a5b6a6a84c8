//! Each benchmark prints what it measured. The Makefile has targets that run them.

mod deployed;
mod first_token;
mod growth;
mod limits;
mod load;
mod model;
mod peer;
mod process;
mod recall;
mod report;

use std::process::ExitCode;

use dormouse_e2e::Kind;

const NAMES: &str = "peer, deployed, load, load-deployed, growth, limits, first-token, \
    recall-quality, recall-speed, recall-deployed";

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str)).as_slice() {
        ["peer"] => peer::run().await,
        ["deployed"] => deployed::run().await,
        ["load"] => load::run(Kind::Local).await,
        ["load-deployed"] => load::run(Kind::Deployed).await,
        ["growth"] => growth::run().await,
        ["limits"] => limits::run().await,
        ["recall-quality"] => recall::quality::run().await,
        ["recall-speed"] => recall::speed::local().await,
        ["recall-speed", home] => recall::speed::in_new_process(home.as_ref()).await,
        ["recall-deployed"] => recall::speed::deployed().await,
        ["first-token"] => {
            first_token::run(Kind::Local).await;
            first_token::run(Kind::Deployed).await;
        }
        _ => {
            eprintln!("name one of: {NAMES}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
