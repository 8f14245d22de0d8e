# Finds the .NET SDK. The scripts that need it source this in the project's root.

# An SDK that `.ci/run` has installed goes before the system's.
if [ -d target/dotnet/lib/dotnet ]; then
    export DOTNET_ROOT=$PWD/target/dotnet/lib/dotnet
    PATH=$DOTNET_ROOT:$PATH
fi
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
export DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1 DOTNET_GENERATE_ASPNET_CERTIFICATE=false
