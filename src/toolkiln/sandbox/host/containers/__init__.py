"""`docker` mode. No folder of the host is mounted: code, tables and results all travel over stdio."""
