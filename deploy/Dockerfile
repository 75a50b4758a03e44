FROM python:3.14.8-slim

WORKDIR /opt/viewkeel
COPY requirements/run.txt requirements/run.txt
RUN python -m venv venv && venv/bin/pip install --no-cache-dir -r requirements/run.txt
COPY pyproject.toml README.md ./
COPY worker worker
RUN venv/bin/pip install --no-cache-dir --no-deps .

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 viewkeel && install --directory --owner viewkeel /var/lib/viewkeel
USER 10001

# A container's loopback is out of reach of Prometheus and of probes.
ENV PATH=/opt/viewkeel/venv/bin:$PATH
ENV VIEWKEEL_STATE_DIR=/var/lib/viewkeel VIEWKEEL_METRICS_HOST=0.0.0.0 VIEWKEEL_METRICS_PORT=9464
EXPOSE 9464
ENTRYPOINT ["viewkeel"]
CMD ["run"]
