"""What kind of dataset a file's suffix stands for."""

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq", ".geoparquet"}
TABLES = {".csv", ".tsv", *WORKBOOKS, *PARQUET}
LAYERED = {".gpkg", ".gdb", ".sqlite", ".gml"}
GIS_FILES = {".shp", ".geojson", ".json", ".fgb", ".tab", ".mif", ".kml", *LAYERED}
RASTERS = {
    ".tif",
    ".tiff",
    ".asc",
    ".ers",
    ".grd",
    ".gxf",
    ".nc",
    ".nc4",
    ".img",
    ".vrt",
    ".jp2",
    ".bil",
    ".flt",
    ".sdat",
}
# These only accompany a dataset that is opened by another name.
SIDE_FILES = {".xml", ".ovr", ".msk", ".aux", ".rrd", ".prj", ".hdr", ".tfw", ".wld", ".gi", ".qml", ".dbf", ".cpg"}
