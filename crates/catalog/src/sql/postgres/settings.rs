//! Turns a SQLAlchemy or JDBC address into libpq's connection settings.
//!
//! PyIceberg connects through libpq, so what the address leaves out comes from where libpq looks: the `PG*` variables
//! and the password file.

use std::path::PathBuf;

use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use crate::config::property;
use crate::error::with_causes;
use crate::sql::decode;
use crate::{Error, Properties, Result};

/// The settings that the driver takes as they are, and the variable that stands in for each.
const DRIVER_SETTINGS: [(&str, &str); 11] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
];

/// The settings that are applied here. Any others only tune a Python or Java driver, and are passed over.
const OWN_SETTINGS: [(&str, &str); 5] = [
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("passfile", "PGPASSFILE"),
];

/// Where Debian's and PostgreSQL's own builds put the server's socket.
const SOCKET_FOLDERS: &str = "/var/run/postgresql,/tmp";

#[derive(Clone)]
pub(super) struct Settings(Properties);

impl Settings {
    /// Reads `//USER:PASSWORD@HOST:PORT/DATABASE?KEY=VALUE`, of which every part is optional.
    pub(super) fn parse(address: &str, jdbc: bool, properties: &Properties) -> Result<Self> {
        let mut settings = Properties::new();
        let mut set = |key: &str, value: String| settings.insert(key.to_owned(), value);
        let address = address.strip_prefix("//").map_or_else(|| format!("/{address}"), str::to_owned);

        // SQLAlchemy lets a password hold any character but the at sign.
        let login = address.split_once('@').map(|(login, rest)| (login.split_once(':').unwrap_or((login, "")), rest));
        let rest = match login {
            Some(((user, password), rest)) if !jdbc && !user.contains('/') => {
                set("user", decode(user));
                set("password", decode(password));
                rest
            }
            _ => &address,
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        if rest.contains('@') {
            return Err(Error::invalid("the 'uri' has an at sign out of place: write one in a password as %40"));
        }
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
        if ports.iter().any(|port| !port.is_empty() && port.parse::<u16>().is_err()) {
            return Err(Error::invalid("the port in the 'uri' is not a number up to 65535"));
        }
        set("host", decode(&hosts.join(",")));
        set("port", ports.join(","));
        set("dbname", decode(database));
        for (key, value) in url::form_urlencoded::parse(query.as_bytes()) {
            set(&key, value.into_owned());
        }
        for (key, value) in properties {
            key.strip_prefix("jdbc.").map(|key| set(key, value.clone()));
        }
        Ok(Self(settings).with_jdbc_names())
    }

    fn with_jdbc_names(mut self) -> Self {
        if let Some(ssl) = self.0.get("ssl").filter(|_| self.get("sslmode").is_none()) {
            let mode = match ssl.as_str() {
                "" | "true" => "verify-full",
                "false" => "disable",
                mode => mode,
            };
            self.0.insert("sslmode".to_owned(), mode.to_owned());
        }
        if let Some(schema) = self.get("currentSchema").or(self.get("currentschema")) {
            let schema = schema.replace('\\', r"\\").replace(' ', r"\ ");
            let options = format!("{} -c search_path={schema}", self.get("options").unwrap_or_default());
            self.0.insert("options".to_owned(), options);
        }
        self
    }

    pub(super) fn with_environment(&self) -> Self {
        let mut settings = self.clone();
        for (key, variable) in DRIVER_SETTINGS.iter().chain(&OWN_SETTINGS) {
            if let (None, Ok(value)) = (self.get(key), std::env::var(variable)) {
                settings.0.insert((*key).to_owned(), value);
            }
        }
        settings
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        property(&self.0, key)
    }

    /// The file that a setting names, or else its default under the home folder if that exists.
    pub(super) fn file(&self, key: &str, default: &str) -> Option<PathBuf> {
        let at_home = || Some(std::env::home_dir()?.join(default)).filter(|path| path.exists());
        self.get(key).map(PathBuf::from).or_else(at_home)
    }

    /// The server, for messages.
    pub(super) fn server(&self) -> String {
        let host = self.get("host").or(self.get("hostaddr")).unwrap_or(SOCKET_FOLDERS);
        format!("{host}:{}", self.get("port").unwrap_or("5432"))
    }

    pub(super) fn ssl_mode(&self) -> &str {
        let system = self.get("sslrootcert") == Some("system");
        self.get("sslmode").unwrap_or(if system { "verify-full" } else { "prefer" })
    }

    pub(super) fn config(&self) -> Result<Config> {
        let pairs = DRIVER_SETTINGS.iter().filter_map(|(key, _)| {
            Some(format!("{key}='{}' ", self.get(key)?.replace('\\', r"\\").replace('\'', r"\'")))
        });
        let mut config: Config = pairs.collect::<String>().parse().map_err(|e| Error::invalid(with_causes(&e)))?;
        if self.get("host").or(self.get("hostaddr")).is_none() {
            SOCKET_FOLDERS.split(',').fold(&mut config, Config::host);
        }
        if config.get_application_name().is_none() {
            config.application_name("nilas");
        }
        if let (None, Some(password)) = (config.get_password(), self.filed_password()) {
            config.password(password);
        }
        let on_socket = self.get("hostaddr").is_none() && self.get("host").is_none_or(|host| host.starts_with('/'));
        config.ssl_mode(match self.ssl_mode() {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" if on_socket => SslMode::Disable,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                return Err(Error::invalid(
                    "'sslmode' must be disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        });
        Ok(config)
    }

    /// The password on the first line of the password file that matches, as `HOST:PORT:DATABASE:USER:PASSWORD`.
    fn filed_password(&self) -> Option<String> {
        let text = std::fs::read_to_string(self.file("passfile", ".pgpass")?).ok()?;
        let user = self.get("user").map(str::to_owned).or_else(|| std::env::var("USER").ok())?;
        let host = self.get("host").filter(|host| !host.starts_with('/')).or(self.get("hostaddr"));
        let wanted = [
            host.unwrap_or("localhost"),
            self.get("port").unwrap_or("5432"),
            self.get("dbname").unwrap_or(&user),
            &user,
        ];
        text.lines().filter(|line| !line.starts_with('#')).map(fields).find_map(|fields| {
            let matches = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
            fields.into_iter().nth(wanted.len()).filter(|_| matches)
        })
    }
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

/// Splits a line at the colons that no backslash escapes.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.extend(characters.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
