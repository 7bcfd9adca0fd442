//! The commands that a host has, and their parameters.

use crate::model::Ref;
use crate::world::World;

/// A command, the end of the name of the type that it returns, and its parameters. `!` marks a parameter that
/// is required and `?` a flag. `+` marks a command or a parameter that only 8.0 U3 has here.
const COMMANDS: [(&str, &str, &str); 37] = [
    ("iscsi.networkportal.add", "", "adapter! force? nic!"),
    ("iscsi.networkportal.list", "NetworkPortal", "adapter"),
    ("iscsi.networkportal.remove", "", "adapter! force? nic!"),
    ("network.firewall.get", "Firewall", ""),
    ("software.acceptance.get", "", ""),
    ("software.vib.list", "VIBSummaryExt", "rebootingimage?"),
    ("system.account.add", "", "description id! password passwordconfirmation +shellaccess?"),
    ("system.account.list", "UserAccount", ""),
    ("system.account.remove", "", "id!"),
    ("system.account.set", "", "description id! password passwordconfirmation +shellaccess?"),
    ("system.coredump.network.get", "NetworkCoredump", ""),
    ("system.coredump.network.set", "", "enable? interfacename serverip serveripv4 serverport"),
    ("system.hostname.get", "FullyQualifiedHostName", ""),
    ("system.module.list", "Module", ""),
    ("system.module.parameters.list", "ModuleParameter", "module!"),
    ("system.module.parameters.set", "", "append? force? module! parameterstring!"),
    ("system.permission.list", "Permission", ""),
    ("system.permission.set", "", "group? id! role!"),
    ("system.permission.unset", "", "group? id!"),
    ("system.security.fips140.ssh.get", "FIPS140", ""),
    ("system.security.fips140.ssh.set", "", "enable?!"),
    ("+system.security.keypersistence.disable", "", "removeallstoredkeys?"),
    ("+system.security.keypersistence.enable", "", ""),
    ("+system.security.keypersistence.get", "KeyPersistence", ""),
    ("+system.settings.encryption.get", "Encryption", ""),
    ("system.settings.kernel.list", "KernelSetting", "option"),
    ("system.settings.kernel.set", "", "setting! value!"),
    ("system.snmp.get", "SnmpConfig", ""),
    (
        "system.snmp.set",
        "",
        "authentication communities enable? engineid hwsrc largestorage? loglevel notraps port privacy \
         remoteusers reset? syscontact syslocation targets users v3targets",
    ),
    ("+system.ssh.server.config.list", "SshConfig", "keyword"),
    ("+system.ssh.server.config.set", "", "keyword! reset? value"),
    ("system.syslog.config.get", "SyslogConfiguration", ""),
    ("system.syslog.config.logfilter.get", "LogFilterConfiguration", ""),
    ("system.syslog.config.logfilter.set", "", "logfilteringenabled?!"),
    ("+system.tls.server.get", "TlsServer", "showcurrentbootprofile? showprofiledefaults?"),
    ("+system.tls.server.set", "", "profile!"),
    ("system.version.get", "VersionGet", ""),
];

#[derive(Clone, Copy)]
pub struct Command {
    pub name: &'static str,
    pub returns: &'static str,
    parameters: &'static str,
}

pub struct Parameter {
    pub name: &'static str,
    pub is_required: bool,
    pub is_flag: bool,
}

pub fn is_current(world: &World, host: &Ref) -> bool {
    world.get(host, "config.product.version").text() >= "8.0.3"
}

pub fn of(world: &World, host: &Ref) -> impl Iterator<Item = Command> + use<> {
    let is_current = is_current(world, host);
    let known = COMMANDS.into_iter().filter(move |(name, ..)| is_current || !name.starts_with('+'));
    known.map(|(name, returns, parameters)| Command {
        name: name.trim_start_matches('+'),
        returns,
        parameters,
    })
}

impl Command {
    pub fn parameters(self, is_current: bool) -> impl Iterator<Item = Parameter> {
        let known =
            self.parameters.split_whitespace().filter(move |word| is_current || !word.starts_with('+'));
        known.map(|word| Parameter {
            name: word.trim_matches(['+', '?', '!']),
            is_required: word.contains('!'),
            is_flag: word.contains('?'),
        })
    }
}
