"""Runs all of the RTDE parser on any bytes, for the property tests and the fuzzer."""

from rigd_drivers.ur import rtde

PARSERS = {
    rtde.GET_VERSION: lambda packet: rtde.full_rate_hz(rtde.parse_version(packet.payload)),
    rtde.SET_UP_OUTPUTS: lambda packet: rtde.parse_recipe(packet.payload),
    rtde.TEXT: lambda packet: rtde.parse_text(packet.payload),
    rtde.DATA: lambda packet: rtde.parse_outputs(packet, 1).uptime_ns,
}


def parse_all(chunks):
    """What each packet meant, and last the error that ended the stream, if one did."""
    splitter, meanings = rtde.Splitter(), []
    try:
        for chunk in chunks:
            splitter.feed(chunk)
            while packet := splitter.take():
                meanings.append(PARSERS.get(packet.type, PARSERS[rtde.DATA])(packet))
    except rtde.RtdeError as error:
        meanings.append(str(error))
    return meanings


def check_any_bytes(data, step):
    """Only RtdeError comes out, and how TCP divides the bytes changes nothing."""
    chunks = [data[at : at + step] for at in range(0, len(data), step)]
    assert parse_all(chunks) == parse_all([data])
