//! From flags and config files to a builder.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use pegboard::adapters::jwt::{Grants, JwtAuthenticator};
use pegboard::adapters::{FsStore, ReqwestClient, TokioRuntime};
use pegboard::config::{Config, Folders, JwtSettings, Loader, SessionSettings, StoreSettings};
use pegboard::http::StatusCode;
use pegboard::store::ConfiguredStore;
use pegboard::text::one_line;
use pegboard::{BuildError, Builder, Error, Limits, Remote};

use crate::args::{Cli, Command, Global, Serve};
use crate::error::CliError;
use crate::follow::{Follower, SETTLING};
use crate::model;
use crate::output::Output;

/// These name a file of certificate authorities for Node, Python, curl and OpenSSL.
const AUTHORITY_VARIABLES: [&str; 4] =
    ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"];

pub(crate) const ADD_A_SERVER: &str = "Add one with `pegboard add NAME URL` or `pegboard add NAME -- COMMAND`, or try `pegboard --demo search add`.";

pub(crate) struct Wiring {
    pub(crate) builder: Builder,
    pub(crate) folders: Folders,
    pub(crate) store: ConfiguredStore,
    /// The folder of the embedding model.
    pub(crate) model: PathBuf,
    pub(crate) limits: Limits,
    /// The name of the ranker, which may be `auto`.
    pub(crate) ranker: String,
    pub(crate) session: SessionSettings,
    loaded: Loaded,
}

/// What a [`Follower`] starts from.
struct Loaded {
    loader: Loader,
    config: Config,
    is_via: bool,
}

impl Wiring {
    /// Reads the config around the current folder, and says what is odd about it.
    pub(crate) async fn new(cli: &Cli, output: &Output) -> Result<Self, CliError> {
        Self::at(cli, Some(output), Path::new("."), None).await
    }

    /// Reads the config around `folder`, for servers that run in `working_folder` or else here.
    /// With no `output`, its warnings have been given already.
    pub(crate) async fn at(
        Cli { global, command }: &Cli,
        output: Option<&Output>,
        folder: &Path,
        working_folder: Option<&Path>,
    ) -> Result<Self, CliError> {
        allow_many_pipes();
        let folders = Folders::locate()?;
        let discovers = global.discovers() && command.uses_servers();
        let mut loader = if discovers {
            Loader::discover(&folders, folder, FsStore::new(&folders.state))
        } else {
            Loader::with_files(&folders, &global.config)
        };
        if matches!(command, Command::Serve(_) | Command::SessionProcess { shared: Some(_), .. }) {
            loader = loader.settling_for(SETTLING);
        }
        if let Command::Serve(Serve { http: Some(_), .. }) = command {
            loader = loader.without_secondary_servers();
        }
        let host = if let Command::Serve(serve) = command { serve.host } else { None };
        if let Some(host) = host {
            loader = loader.without_servers_of(host);
        }
        if let Some(working_folder) = working_folder {
            loader = loader.working_in(working_folder);
        }
        let mut config = loader.load()?;
        if let Some(output) = output {
            for warning in &config.warnings {
                output.warn(warning);
            }
            if host.is_some() {
                // Having no servers may only mean that the host starts them all.
                if let Some(warning) = untrusted_files(&config) {
                    output.warn(warning);
                }
            } else if discovers {
                explain(&config, output);
            }
        }
        apply_own_defaults(&mut config);
        let limits = config.limits.clone();
        let model = model::folder(&config, &folders);
        let diagnostics = pegboard::diagnostics::from_config(
            &config,
            &folders,
            TokioRuntime::new(tokio::runtime::Handle::current()),
        );
        let store = open_store(&config.store, &folders)?;
        // A search reads the servers only through its toolkit, and there may be a thousand to copy.
        let servers = std::mem::take(&mut config.servers);
        let mut for_builder = config.clone();
        if !matches!(command, Command::Search(_)) {
            config.servers.clone_from(&servers);
        }
        for_builder.servers = servers;
        let mut builder = pegboard::builder().config(for_builder).folders(&folders);
        builder = builder.model(&model).store(store.clone()).http(http_client(output));
        if let Some(diagnostics) =
            diagnostics.map_err(|error| CliError::Usage(error.to_string()))?
        {
            builder = builder.diagnostics(crate::log::DIAGNOSTICS.get_or_init(|| diagnostics));
        }
        if let Some(ranker) = command.ranker() {
            builder = builder.ranker_named(ranker);
        }
        if global.demo {
            builder = builder.server(pegboard::demo::server());
        }
        if let Some(url) = &global.via {
            builder = builder.via(gateway_at(url)?).await.map_err(gateway_error)?;
        }
        let ranker = command.ranker().or(config.ranker.as_deref()).unwrap_or("auto").to_owned();
        let session = config.session.clone();
        let loaded = Loaded { loader, config, is_via: global.via.is_some() };
        Ok(Self { builder, folders, store, model, limits, ranker, session, loaded })
    }

    pub(crate) fn config(&self) -> &Config {
        &self.loaded.config
    }

    pub(crate) fn into_follower(self) -> Follower {
        let Loaded { loader, config, is_via } = self.loaded;
        Follower::new(loader, &config, &self.builder, is_via)
    }
}

/// The store, for a command that needs nothing else of the config.
pub(crate) fn store_alone(global: &Global) -> Result<ConfiguredStore, CliError> {
    let folders = Folders::locate()?;
    open_store(&StoreSettings::load(&folders, &global.config)?, &folders)
}

fn open_store(settings: &StoreSettings, folders: &Folders) -> Result<ConfiguredStore, CliError> {
    let store = ConfiguredStore::open(settings, folders)?;
    if store.valkey().is_none() {
        return Ok(store);
    }
    Ok(with_authorities(store, None, |store, pem| store.trust(pem).map_err(io::Error::other)))
}

/// It goes on with the keys of an `earlier` one for the same issuer.
pub(crate) fn jwt_authenticator(
    settings: &JwtSettings,
    earlier: Option<&JwtAuthenticator>,
) -> JwtAuthenticator {
    let resource = settings.resource.clone();
    let mut grants = Grants::from_claim(&settings.claim);
    for (value, granted) in &settings.grants {
        grants = grants.grant(value, granted);
    }
    match earlier {
        Some(earlier) => earlier.reconfigured(resource, grants),
        None => {
            let runtime = TokioRuntime::new(tokio::runtime::Handle::current());
            JwtAuthenticator::new(resource, grants, http_client(None), runtime)
        }
    }
}

pub(crate) fn http_client(output: Option<&Output>) -> ReqwestClient {
    let trust = |client: ReqwestClient, pem: &[u8]| client.trust(pem).map_err(io::Error::other);
    with_authorities(ReqwestClient::new(), output, trust)
}

/// Has `client` also trust the authorities that this process's own variables name. No config file
/// can add one. A file that can't be used is skipped, with a warning if there is an `output`.
fn with_authorities<T: Clone>(
    mut client: T,
    output: Option<&Output>,
    trust: impl Fn(T, &[u8]) -> io::Result<T>,
) -> T {
    let mut trusted = Vec::new();
    for name in AUTHORITY_VARIABLES {
        let Some(path) = std::env::var_os(name).filter(|path| !path.is_empty()) else { continue };
        let path = Path::new(&path);
        // They often all name one bundle, which takes a millisecond to parse.
        if trusted.iter().any(|known| known == path) {
            continue;
        }
        match (read_authorities(path).and_then(|pem| trust(client.clone(), &pem)), output) {
            (Ok(trusting), _) => {
                client = trusting;
                trusted.push(path.to_owned());
            }
            (Err(reason), Some(output)) => {
                output.warn(format_args!("{name} is not used: {}: {reason}", shown(path)));
            }
            (Err(_), None) => {}
        }
    }
    client
}

fn read_authorities(path: &Path) -> io::Result<Vec<u8>> {
    // Reading a pipe or a device might never end.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    fs::read(path)
}

/// Where the command line's default for a limit is not the library's.
pub(crate) fn apply_own_defaults(config: &mut Config) {
    if !config.sets_limit("list_age") {
        config.limits.list_age = Duration::MAX;
    }
    // Builds and crawls are quiet for minutes. Whoever has set `timeout` means it for calls too.
    if !config.sets_limit("call_timeout") && !config.sets_limit("timeout") {
        config.limits.call_timeout = Some(Duration::from_secs(600));
    }
}

pub(crate) fn discover(folders: &Folders) -> Result<Config, CliError> {
    Ok(Config::discover(folders, Path::new("."), &FsStore::new(&folders.state))?)
}

fn shown(path: &Path) -> String {
    one_line(&path.to_string_lossy(), 1000)
}

/// The warning about the project's files that lack trust, if any do.
pub(crate) fn untrusted_files(config: &Config) -> Option<String> {
    let untrusted = config.project.iter().filter(|file| !file.is_trusted);
    let paths = untrusted.map(|file| shown(&file.path)).collect::<Vec<_>>().join(", ");
    (!paths.is_empty())
        .then(|| format!("not trusted, and so not used: {paths}. Review with `pegboard trust`."))
}

/// Says why there are fewer servers than the user may expect.
fn explain(config: &Config, output: &Output) {
    if let Some(warning) = untrusted_files(config) {
        output.warn(warning);
    } else if config.servers.is_empty() && config.skill_dirs.is_empty() {
        let places: String =
            config.searched.iter().map(|path| format!("\n  {}", shown(path))).collect();
        output.warn(format_args!(
            "no servers are set up. These files are missing, or have none:{places}\n{ADD_A_SERVER}"
        ));
    }
}

/// The flags that choose these servers, for a command that we suggest. A session is not among them,
/// since it must not change what is printed.
pub(crate) fn flags(global: &Global) -> Vec<String> {
    let files =
        global.config.iter().flat_map(|file| ["--config".to_owned(), file.display().to_string()]);
    let via = global.via.iter().flat_map(|url| ["--via".to_owned(), url.clone()]);
    files.chain(via).chain(global.demo.then(|| "--demo".to_owned())).collect()
}

fn gateway_at(url: &str) -> Result<Remote, CliError> {
    let url = url.trim().trim_end_matches('/');
    let url = url
        .trim_start_matches(':')
        .parse()
        .map_or(url.to_owned(), |port: u16| format!("http://127.0.0.1:{port}"));
    let remote =
        Remote::new(&if url.matches('/').count() == 2 { format!("{url}/mcp") } else { url });
    let remote = remote.map_err(|_| {
        CliError::Usage(
            "--via takes a port, or a whole URL such as http://127.0.0.1:8931/mcp.".to_owned(),
        )
    })?;
    let Some(token) = gateway_token() else { return Ok(remote) };
    remote
        .header("Authorization", &format!("Bearer {}", token.trim()))
        .map_err(|error| CliError::Usage(format!("PEGBOARD_TOKEN: {error}")))
}

fn gateway_token() -> Option<String> {
    std::env::var("PEGBOARD_TOKEN").ok().filter(|token| !token.trim().is_empty())
}

fn gateway_error(error: BuildError) -> CliError {
    match error {
        // A 403 has the gateway's own reason, and another token may not help.
        BuildError::Servers(Error::Server(failure))
            if failure.status() == Some(StatusCode::UNAUTHORIZED) =>
        {
            CliError::NoToken { was_sent: gateway_token().is_some() }
        }
        BuildError::Servers(error) => CliError::NoGateway(error),
        error => error.into(),
    }
}

/// Each running server takes five descriptors, and macOS allows only 256 until it is asked.
fn allow_many_pipes() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

        const WANTED: u64 = 10_240;
        let limit = getrlimit(Resource::Nofile);
        let current =
            limit.current.map(|current| current.max(WANTED.min(limit.maximum.unwrap_or(WANTED))));
        setrlimit(Resource::Nofile, Rlimit { current, ..limit }).ok();
    }
}
